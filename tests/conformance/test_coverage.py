"""What `pith ops` lists, against ONNX's own list."""

import onnx.defs

from development import driver


def test_every_operator_of_the_default_domain_is_listed_from_its_first_opset() -> None:
    rows = driver.report("ops")["operators"]
    first = {row["name"]: row["first_opset"] for row in rows if row["domain"] == "ai.onnx"}
    missing = [
        (schema.name, schema.since_version)
        for schema in onnx.defs.get_all_schemas_with_history()
        if schema.domain == "" and first.get(schema.name, 100) > schema.since_version
    ]
    assert not missing
