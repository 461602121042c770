"""The callback requests that a browser could send from a page, worked out from what the page holds."""

import json

CALLBACKS = "/_dash-update-component"


def text_of(component_id):
    return component_id if isinstance(component_id, str) else json.dumps(component_id, sort_keys=True, separators=",:")


def components_in(node):
    """Yield the props of each component that has an id."""
    if isinstance(node, dict):
        if "id" in node.get("props", {}):
            yield node["props"]
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from components_in(child)


def requests_from(components, callback):
    """Yield a request for each control that triggers a callback, with every field filled in."""
    specs = [part.rpartition(".") for part in callback["output"].strip(".").split("...")]
    outputs = [{"id": component_id, "property": prop} for component_id, _, prop in specs]
    for wanted in callback["inputs"]:
        for trigger in _matching(components, wanted["id"]):
            parts = {
                name: [_fill(components, spec, trigger, is_output=name == "outputs") for spec in some]
                for name, some in {"outputs": outputs, "inputs": callback["inputs"], "state": callback["state"]}.items()
            }
            if all(part is not None for some in parts.values() for part in some):
                changed = f"{text_of(trigger['id'])}.{wanted['property']}"
                single = {} if callback["output"].startswith("..") else {"outputs": parts["outputs"][0]}
                yield parts | single | {"output": callback["output"], "changedPropIds": [changed]}


def _matching(components, pattern, trigger=None):
    if not pattern.startswith("{"):
        return [one for one in components if one["id"] == pattern]
    pattern, found = json.loads(pattern), []
    matched = set(trigger["id"].values()) if trigger and isinstance(trigger["id"], dict) else None
    for one in components:
        if isinstance(one["id"], dict) and one["id"].keys() == pattern.keys():
            fits = (
                pattern[key] in (value, ["ALL"]) or (pattern[key] == ["MATCH"] and (not matched or value in matched))
                for key, value in one["id"].items()
            )
            found += [one] * all(fits)
    return found


def _fill(components, spec, trigger, is_output):
    filled = [
        {"id": one["id"], "property": spec["property"]}
        | ({} if is_output else {"value": _value(one, spec["property"], one is trigger)})
        for one in _matching(components, spec["id"], trigger)
    ]
    absent = {"id": spec["id"], "property": spec["property"]} if spec.get("allow_optional") else None
    return filled if '["ALL"]' in spec["id"] else next(iter(filled), absent)


def _value(component, prop, is_trigger):
    if prop in ("n_clicks", "n_intervals"):
        return 1 if is_trigger else None
    if prop != "value" or component.get("value"):
        return component.get(prop)
    choice = next(iter(component.get("data") or ()), "1")
    choice = choice["items"][0] if isinstance(choice, dict) and "items" in choice else choice
    return choice["value"] if isinstance(choice, dict) else choice
