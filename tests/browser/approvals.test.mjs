import assert from "node:assert/strict";
import { callTool, fixture, flow } from "./harness.mjs";

const held = { config: { approvals: { hold: "2m" } }, servers: { notes: fixture("echo") } };
const echo = (mews, args) => callTool(mews, "mcp_notes_echo", args);

flow("a held call appears live, and runs when it is approved", held, async ({ person, page, mews }) => {
  // A headless browser shows no notifications, so they are noted instead.
  await person.context.addInitScript(() => {
    globalThis.Notification = class {
      static permission = "granted";
      constructor(title, { body }) {
        globalThis.notified = `${title}: ${body}`;
      }
    };
  });
  await person.open("/mcp-settings");
  await person.navigate("Approvals");
  await person.sees("Nothing is waiting");
  const approved = echo(mews, { text: "first" });
  await person.sees(/^first$/);
  // A page that was being rendered as the call arrived may get its count only with the next refresh.
  await page.waitForFunction(() => document.title === "(1) Approvals · Mews");
  await person.press("Approve once");
  assert.equal((await approved).content[0].text, "first");
  await person.sees("Nothing is waiting");

  const rejected = echo(mews, { text: "second" });
  await person.sees(/^second$/);
  await page.waitForFunction(() => globalThis.notified === "A call waits for your approval: test · mcp_notes_echo");
  await person.press("Reject");
  assert.equal((await rejected)._meta["mews/outcome"], "denied");

  const widened = echo(mews, { text: "third" });
  await person.sees(/^third$/);
  await Promise.all([person.press("Always allow this tool"), widened]);
  assert.equal((await echo(mews, { text: "unasked" })).content[0].text, "unasked");
  await person.press("History");
  await person.sees("Rejected", page.getByRole("listitem"));
});

const queued = { ...held, config: { approvals: { hold: "0s" } } };

flow("arguments are shown as they will be sent", queued, async ({ person, page, mews }) => {
  await echo(
    mews,
    String.raw`{"to\u200b": "bob\u202egpj.exe\udb40\udc41", "cents": 90071992547409931, "half": "\ud83d"}`,
  );
  await echo(mews, { text: `${"long ".repeat(1000)}the catch` });
  await person.open("/approvals");
  const [exact, long] = await page.getByRole("article").all();
  assert.deepEqual(await exact.locator("mark").allInnerTexts(), ["\\u{200b}", "\\u{202e}", "\\u{e0041}"]);
  await person.sees(/^90071992547409931$/, exact);
  assert.doesNotMatch(await page.content(), /[\u200b\u202e\u{e0041}]/u);

  assert.equal(await person.control("Approve once", long).count(), 0);
  await person.press("Review all arguments");
  await person.sees("the catch");
  await person.press("Approve once");
  await person.sees(/^Approved$/, page.getByRole("article"));

  // What the second half of a double click lands on is not approved, so it can still be rejected.
  await person.open("/approvals");
  await person.control("Approve once").dispatchEvent("click", { detail: 2 });
  await person.press("Reject");
  await person.sees("Nothing is waiting");
  assert.equal((await mews.api("GET", "/approvals?status=rejected")).approvals.length, 1);
});

flow("a rejection gives its reason, and grants are withdrawn", queued, async ({ person, page, mews }) => {
  await echo(mews, { text: "risky" });
  await person.open("/approvals");
  await person.type("Reason (optional)", "Use <b>staging</b>.");
  await person.press("Reject");
  await person.sees("Nothing is waiting");
  assert.match((await echo(mews, { text: "risky" })).content[0].text, /Use <b>staging<\/b>\./);

  for (const [scope, label] of [
    ["once", "One call"],
    ["conversation", "One conversation"],
    ["always", "Always"],
  ]) {
    const { _meta } = await echo(mews, { text: "wanted" });
    assert.equal(_meta["mews/outcome"], "waiting_approval");
    await mews.api("POST", `/approvals/${_meta["mews/approvalId"]}/approve`, { scope });
    await person.open("/approvals?tab=grants");
    await person.sees(label, page.getByRole("main").getByRole("listitem"));
    await person.press("Withdraw");
    await person.sees("No grants");
  }
  assert.equal((await echo(mews, { text: "wanted" }))._meta["mews/outcome"], "waiting_approval");
});
