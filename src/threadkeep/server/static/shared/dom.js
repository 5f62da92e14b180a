/** Building and updating elements. Strings always become text, never markup. */

/** `h("a.link", { href, onclick }, "text")`. Attributes and children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

const made = new WeakMap();

/**
 * Make `parent` hold one element for each `[key, make]`, in order.
 * An element whose key is unchanged, or that `make` gives again, is left alone. It keeps its focus and its selected text.
 */
export function sync(parent, items) {
  const before = made.get(parent) ?? new Map();
  const after = new Map(items.filter(Boolean).map(([key, make]) => [key, before.get(key) ?? make()]));
  const staying = new Set(after.values());
  for (const element of before.values()) if (!staying.has(element)) element.remove();
  let next = parent.firstChild;
  for (const element of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  made.set(parent, after);
}

/** Make `element` look like `model`. A part that is already there stays, with its focus, selection and scrolling. */
export function patch(element, model) {
  for (const { name } of [...element.attributes]) if (!model.hasAttribute(name)) element.removeAttribute(name);
  for (const { name, value } of model.attributes) if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  const old = [...element.childNodes];
  for (const part of [...model.childNodes]) {
    const kept = old.shift();
    if (!kept) element.append(part);
    else if (kept.isEqualNode(part)) continue;
    else if (kept instanceof Text && part.nodeValue?.startsWith(kept.data)) kept.appendData(part.data.slice(kept.length));
    else if (kept.cloneNode().isEqualNode(part.cloneNode())) patch(kept, part);
    else kept.replaceWith(part);
  }
  for (const rest of old) rest.remove();
  return element;
}

/** Setting the same text again would make a screen reader repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** However often the result is called, `draw` runs once before the next frame. */
export function oncePerFrame(draw) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  };
}

/** The content policy forbids a `style` attribute, but not this. */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}
