from pathlib import Path

from framework_controller.api import crd


def test_the_committed_crd_is_the_generated_one():
    committed = (Path(__file__).parents[2] / "crds" / "framework.yaml").read_text()
    assert committed == crd.as_yaml(), "run: python -m framework_controller.api.crd > crds/framework.yaml"


def test_every_field_has_a_description():
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if f"{path}.{name}" != ".metadata":  # the server describes it, and allows no other text
                yield from [] if field.get("description") else [f"{path}.{name}"]
                yield from undescribed(field, f"{path}.{name}")

    assert list(undescribed(crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []
