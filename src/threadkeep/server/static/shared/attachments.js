/** A conversation's photos and files: fetching them, and showing them in a message. */

import { h } from "./dom.js";
import { button, icon, iconButton } from "./icons.js";
import { say } from "./text.js";

/** A request must carry the token, so a page cannot link to a file. It fetches each once, and links to its copy. */
export class Files {
  #api;
  #path;
  #urls = new Map();

  /** `path` gives the conversation's, and may first have to begin it. */
  constructor(api, path) {
    this.#api = api;
    this.#path = path;
  }

  async upload(file, options) {
    return this.#api.upload(`${await this.#path()}/attachments?name=${encodeURIComponent(file.name)}`, file, options);
  }

  url(id) {
    if (!this.#urls.has(id)) this.#urls.set(id, this.#fetch(id));
    return this.#urls.get(id);
  }

  close() {
    for (const url of this.#urls.values()) url.then(URL.revokeObjectURL, () => {});
  }

  async #fetch(id) {
    try {
      return URL.createObjectURL(await this.#api.file(`${await this.#path()}/attachments/${id}`));
    } catch (error) {
      this.#urls.delete(id);
      throw error;
    }
  }
}

export function attachmentList(attachments, files) {
  return h("ul.attachments", {}, attachments.map((it) => h("li", {}, it.width ? photo(it, files) : download(it, files))));
}

/** One that cannot be shown, as under a host page's content policy, can still be saved. */
function photo(attachment, files) {
  const { id, name, width, height } = attachment;
  const onerror = () => tile.replaceWith(download(attachment, files));
  const image = h("img", { alt: name, width, height, onerror });
  const tile = h("button.photo", { type: "button", title: name, onclick: () => enlarge(tile, image, attachment, files) }, image);
  files.url(id).then((url) => (image.src = url), onerror);
  return tile;
}

function enlarge(tile, image, attachment, files) {
  const close = iconButton("close", say.close, () => viewer.close());
  const viewer = h(
    "dialog.viewer",
    {
      "aria-label": attachment.name,
      onclose: () => viewer.remove(),
      onclick: (event) => event.target === viewer && viewer.close(),
      onkeydown: (event) => event.stopPropagation(), // Escape closes this, and not the widget under it.
    },
    h("div", {}, download(attachment, files), close),
    image.cloneNode(),
  );
  tile.closest(".app").append(viewer);
  viewer.showModal();
  close.focus();
}

function download({ id, name, size }, files) {
  const note = h("small", { role: "status" }, sizeOf(size));
  return button("file", [icon("article"), h("bdi.clipped", {}, name), note], async () => {
    try {
      h("a", { href: await files.url(id), download: name }).click();
      note.textContent = sizeOf(size);
    } catch (error) {
      note.textContent = error.message;
    }
  });
}

export function sizeOf(bytes) {
  const [unit, amount] = bytes < 1e6 ? ["kilobyte", Math.ceil(bytes / 1e3)] : ["megabyte", bytes / 1e6];
  return amount.toLocaleString([], { style: "unit", unit, maximumFractionDigits: 1 });
}
