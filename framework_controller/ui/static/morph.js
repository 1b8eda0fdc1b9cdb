// Change an element's children to match new ones. Nodes that stay keep their focus, hover and selected text.

export function morph(parent, wanted) {
  const byId = new Map([...parent.children].filter((each) => each.id).map((each) => [each.id, each]));
  const wantedIds = new Set([...wanted.children].map((each) => each.id));
  for (const [id, each] of byId) if (!wantedIds.has(id)) each.remove();

  let next = parent.firstChild;
  for (const fresh of [...wanted.childNodes]) {
    const old = fresh.id ? byId.get(fresh.id) : next && !next.id ? next : undefined;
    const kept = old?.nodeName === fresh.nodeName ? update(old, fresh) : fresh;
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept, next);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (!(old instanceof Element)) {
    old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morph(old, fresh);
  return old;
}
