from pathlib import Path

import pytest

from framework_controller.api import crd


@pytest.mark.parametrize("file", crd.FILES)
def test_the_committed_crd_is_the_generated_one(file):
    assert (Path(__file__).parents[2] / "crds" / file).read_text() == crd.as_yaml(file), "run: ./dev generate"


def test_every_field_has_a_description():
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if f"{path}.{name}" != ".metadata":  # the server describes it, and allows no other text
                yield from [] if field.get("description") else [f"{path}.{name}"]
                yield from undescribed(field, f"{path}.{name}")

    assert list(undescribed(crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []
