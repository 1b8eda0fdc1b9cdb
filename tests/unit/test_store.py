from types import SimpleNamespace

from framework_controller.kube.store import Store


def item(namespace, name, value=0):
    return SimpleNamespace(metadata=SimpleNamespace(namespace=namespace, name=name), value=value)


def test_only_a_namespace_whose_objects_differ_is_said_to_have_changed():
    items, changed = {}, []
    store = Store(items, None, changed.append)
    store.listed([item("a", "x"), item("b", "x"), item("c", "x")], 1)
    changed.clear()
    store.changed(item("a", "x"))
    store.listed([item("a", "x"), item("b", "x", 1)], 2)
    assert changed == ["b", "c"]
    store.deleted(item("a", "x"), b"")
    assert items == {"b": {"x": item("b", "x", 1)}}


def test_the_list_of_one_namespace_leaves_the_others_alone():
    items = {}
    Store(items, "a", lambda _: None).listed([item("a", "x")], 1)
    Store(items, "b", lambda _: None).listed([], 1)
    assert list(items) == ["a"]


def test_the_dict_of_a_cluster_wide_kind_is_kept_up_even_after_it_was_empty():
    classes = {}
    store = Store({"": classes}, None, lambda _: None)
    store.listed([item("", "low")], 1)
    store.deleted(item("", "low"), b"")
    store.changed(item("", "high"))
    assert list(classes) == ["high"]
