"""Apply a patch as the API server does."""


def merged(target, patch):
    """JSON merge patch. Stored objects are never changed in place, so they share what stays."""
    if isinstance(patch, list) and any(isinstance(item, dict) and "$patch" in item for item in patch):
        key = "uid" if "uid" in patch[0] else "name"  # a strategic merge, of owners or of scheduling gates
        dropped = [item[key] for item in patch]
        return [item for item in target if item[key] not in dropped] + [item for item in patch if "$patch" not in item]
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
