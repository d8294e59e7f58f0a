// The Memory and Data portability pages.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { flow } from "./harness.mjs";
import { vault } from "./page-world.mjs";

const notesOf = async (mews) => (await mews.api("GET", "/memory?limit=1000")).notes;

/** As the desktop does it: a script cannot put a folder into a drop. */
async function dropOn(page, selector, file) {
  await page.locator(selector).scrollIntoViewIfNeeded();
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  const drag = { x: x + width / 2, y: y + height / 2, data: { items: [], files: [file], dragOperationsMask: 1 } };
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, ...drag });
}

flow("an import is previewed, stored and rolled back", {}, async ({ person, mews, page }) => {
  // More files than one batch takes.
  const many = Array.from({ length: 520 }, (_, number) => [`daily/${number}.md`, `Day ${number}`]);
  const folder = vault({
    ...Object.fromEntries(many),
    "Dépôts.md": Buffer.from("\ufeffThe northern depot\r\nis in Győr.", "utf16le"),
    "Blank.md": "",
    "photo.png": "not a note",
    ".obsidian/cache.md": "not a note",
  });
  await person.open("/data-portability");
  if (person.keyboard) await person.reach(page.locator("#folder"));
  await page.setInputFiles("#folder", folder);
  await person.sees("522 files read");
  await person.sees("vault/Blank.md");
  assert.deepEqual(await notesOf(mews), []);

  // The second batch is held, to see the first one's progress.
  const { promise: seen, resolve } = Promise.withResolvers();
  await page.route(/imports\/(?!select|preview)[^/]+$/, (route) => seen.then(() => route.continue()));
  await person.press("Import 521 notes");
  await page.locator("#importing progress[value='500'][max='522']").waitFor();
  resolve();
  await person.sees("The import is complete");
  const notes = await notesOf(mews);
  assert.equal(notes.length, 521);
  assert.equal(notes.find(({ title }) => title === "Dépôts").content, "The northern depot\nis in Győr.");

  await dropOn(page, "label:has(#folder)", folder);
  await person.sees("All of this is already here.");
  const download = page.waitForEvent("download");
  await person.press("mews-notes.md");
  assert.match(fs.readFileSync(await (await download).path(), "utf8"), /Győr/);

  await person.press("Roll back");
  await person.press("Roll back");
  await person.sees("Rolled back", page.locator("#imports"));
  assert.deepEqual(await notesOf(mews), []);

  await page.setInputFiles("#files", path.join(folder, "daily/7.md"));
  await person.sees("Preview of 7.md");
  await person.press("Limit the notes to a project");
  await person.type("Project", "shop");
  await person.press("Import 1 note");
  await person.sees("The import is complete");
  assert.equal((await notesOf(mews))[0].projectId, "shop");
});

flow("a second folder of the same name replaces no note of the first", {}, async ({ person, mews, page }) => {
  await person.open("/data-portability");
  for (const [text, choice, expected] of [
    ["shop", null, ["shop"]],
    ["blog", "vault (2)", ["blog", "shop"]],
    ["store", "vault", ["store", "blog"]],
  ]) {
    await page.setInputFiles("#folder", vault({ "a.md": text }));
    await person.sees("Preview of vault");
    if (choice) {
      assert.equal(await page.locator("#import:invalid").count(), 1);
      const compared = page.waitForResponse(/data-portability\/preview/);
      await page.locator(`[name=source][value="${choice}"]`).check();
      await compared;
    }
    await person.press("Import 1 note");
    await person.sees("The import is complete");
    assert.deepEqual(
      (await notesOf(mews)).map(({ content }) => content),
      expected,
    );
  }
});

flow("a stale edit of a note is refused, and its text is kept", {}, async ({ person, mews, page }) => {
  const { note } = await mews.api("POST", "/memory", { title: "Depots", content: "There are two." });
  await person.open("/memory");
  await person.press("Depots");
  await person.type("Text", "There are three.");
  await mews.api("PUT", `/memory/${note.id}`, { content: "There are four." });
  await person.press("Save");
  await person.sees(/Depots/, page.getByRole("alert"));
  assert.equal(await person.field("Text").inputValue(), "There are three.");
  assert.equal((await notesOf(mews))[0].content, "There are four.");
});

flow("what an import skips is explained in the person's language", {}, async ({ person, page }) => {
  await person.context.addCookies([{ name: "mews_language", value: "fr", url: person.mews.url }]);
  await person.open("/data-portability");
  const files = { "a.md": "", "b.md": Buffer.from([0xe9]), "c.jsonl": "[{}]\n{x", "d.json": "[\n?" };
  const chosen = Object.entries(files).map(([name, bytes]) => ({ name, mimeType: "", buffer: Buffer.from(bytes) }));
  await page.setInputFiles("#files", chosen);
  for (const reason of [
    /^vide$/,
    "n’est pas du texte en UTF-8",
    "ligne 1 · enregistrement 1 · ne contient aucun texte",
    "ligne 2, colonne 2 · JSON non valide",
    "la suite n’est pas lue",
  ]) {
    await person.sees(reason);
  }
});

flow("a note is written, found, edited and deleted", {}, async ({ person, mews }) => {
  await person.open("/memory");
  await person.press("Add note");
  await person.type("Title", "Release day");
  await person.type("Text", "We release on Tues");
  // What is being typed outlasts the update.
  await mews.api("POST", "/memory", { title: "Depots", content: "There are two." });
  await person.sees("There are two.");
  await person.page.keyboard.type("days.");
  await person.press("Save");

  await person.type("Search notes", "tuesdays");
  await person.seesNo("Depots");
  await person.press("Release day");
  await person.type("Project", "shop");
  await person.press("Save");
  await person.sees("Project shop");
  assert.equal((await notesOf(mews)).find((note) => note.projectId).content, "We release on Tuesdays.");

  await person.press("Release day");
  await person.press("Delete");
  await person.press("Delete");
  await person.sees("Nothing matches");
  assert.equal((await notesOf(mews)).length, 1);
});
