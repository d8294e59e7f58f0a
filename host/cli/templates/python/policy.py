import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.call_policy import Verdict, Verdict_Allow, Verdict_Deny
from wit_world.exports.plugin import Manifest
from wit_world.imports.facts import Call
from wit_world.imports.types import Reason

SETTINGS = {
    "protected": {"type": "array", "items": {"type": "string"}, "description": "The branches that no call may name."}
}

protected: list[str] = ["main"]


class Plugin(exports.Plugin):
    def describe(self) -> Manifest:
        return Manifest(
            name="plugin-name",
            version="0.1.0",
            description="{{description}}",
            settings_schema=json.dumps({"type": "object", "properties": SETTINGS, "additionalProperties": False}),
            hooks=["call-policy"],
            capabilities=[],
        )

    def configure(self, settings: str) -> None:
        given = json.loads(settings)
        names = given.pop("protected", protected)
        if given or not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise Err(Reason("invalid_settings", [], "The one setting is `protected`, a list of names.", []))
        protected[:] = names


class CallPolicy(exports.CallPolicy):
    def judge_call(self, call: Call) -> Verdict:
        branch = json.loads(call.arguments()).get("branch")
        if branch not in protected:
            return Verdict_Allow()
        return Verdict_Deny(
            Reason(
                code="protected_branch",
                params=[("branch", branch)],
                message=f"{branch} is protected. Use another branch.",
                translations=[("fr", f"{branch} est protégée. Utilisez une autre branche.")],
            )
        )
