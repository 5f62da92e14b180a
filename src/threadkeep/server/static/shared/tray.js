/** The files that wait above the box to go with the next message. Each is uploaded as soon as it is chosen. */

import { sizeOf } from "./attachments.js";
import { h, sync } from "./dom.js";
import { button, icon, iconButton } from "./icons.js";
import { say } from "./text.js";

export class Tray {
  element = h("ul.tray", { "aria-label": say.attachments });
  /** The buttons that choose files. */
  buttons;

  #profile;
  #files;
  #onProblem;
  #onBlur;
  /** `{ name, file?, attachment?, error?, uploading?, stop? }`. An item is replaced when its state changes. */
  #items = [];

  /** `files` gives the open conversation's `Files`. `onBlur` hears that the button with the focus has gone. */
  constructor(profile, files, { onProblem, onBlur }) {
    this.#profile = profile;
    this.#files = files;
    this.#onProblem = onProblem;
    this.#onBlur = onBlur;
    this.buttons = [
      ...this.#chooser("clip", say.attach, { multiple: true }),
      ...this.#chooser("camera", say.takePhoto, { accept: "image/*", capture: "environment" }),
    ];
  }

  get isEmpty() {
    return this.#items.length === 0;
  }

  /** Take what is dropped on `area`, or pasted there. Copied cells of a spreadsheet are text, with a picture beside it. */
  watch(area) {
    const hasFiles = (data) => data.types.includes("Files") && this.element.isConnected;
    const on = (type, act) => area.addEventListener(type, act);
    const take = (event, data) => {
      event.preventDefault();
      this.add(data.files);
    };
    on("dragover", (event) => {
      if (!hasFiles(event.dataTransfer)) return;
      event.preventDefault();
      area.classList.add("dropping");
    });
    for (const type of ["dragleave", "drop"]) on(type, () => area.classList.remove("dropping"));
    on("drop", (event) => hasFiles(event.dataTransfer) && take(event, event.dataTransfer));
    on("paste", (event) => {
      const { types } = event.clipboardData;
      const isText = types.includes("text/plain") && types.includes("text/html");
      if (hasFiles(event.clipboardData) && !isText) take(event, event.clipboardData);
    });
  }

  add(files) {
    const most = this.#profile.max_attachments;
    const room = Math.max(0, most - this.#items.length);
    this.#onProblem(files.length > room ? say.tooManyFiles(most) : "");
    for (const file of [...files].slice(0, room)) this.#upload(file);
  }

  /** Put back those of a message that was not sent. */
  restore(attachments) {
    this.#show([...attachments.map((attachment) => ({ name: attachment.name, attachment })), ...this.#items]);
  }

  /** Wait for the uploads, and empty the tray. Gives null if one has failed or was removed meanwhile. */
  async take() {
    for (let item; (item = this.#items.find((each) => each.uploading));) {
      await item.uploading;
      if (item.stop.signal.aborted) return null;
    }
    if (this.#items.some((item) => item.error)) {
      this.#onProblem(say.fileFailed);
      return null;
    }
    const attachments = new Map(this.#items.map(({ attachment }) => [attachment.id, attachment]));
    this.clear();
    return [...attachments.values()];
  }

  /** Take out the attachments with these ids. */
  drop(ids) {
    this.#show(this.#items.filter((item) => !ids.includes(item.attachment?.id)));
  }

  clear() {
    for (const item of this.#items) item.stop?.abort();
    this.#show([]);
  }

  #chooser(name, label, attributes) {
    const onchange = () => {
      this.add(input.files);
      input.value = "";
    };
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [iconButton(name, label, () => input.click()), input];
  }

  #upload(file, failed) {
    const { name } = file;
    const item = { name, file, stop: new AbortController(), progress: h("progress", { "aria-label": say.uploading(name) }) };
    // Once all of it has left, the server still has to read it.
    const onProgress = (share) => (share < 1 ? (item.progress.value = share) : item.progress.removeAttribute("value"));
    const limit = this.#profile.max_attachment_bytes;
    const sending =
      file.size > limit
        ? Promise.reject(new Error(say.fileTooLarge(sizeOf(limit))))
        : this.#files().upload(file, { onProgress, signal: item.stop.signal });
    item.uploading = sending.then(
      (attachment) => this.#replace(item, { name, file, attachment }),
      (error) => this.#replace(item, { name, file, error }),
    );
    if (failed) this.#replace(failed, item);
    else this.#show([...this.#items, item]);
  }

  #replace(item, next) {
    const hadFocus = this.element.matches(":focus-within");
    this.#show(this.#items.map((each) => (each === item ? next : each)).filter(Boolean));
    if (hadFocus && !this.element.matches(":focus-within")) this.#onBlur();
  }

  #show(items) {
    this.#items = items;
    sync(this.element, items.map((item) => [item, () => this.#row(item)]));
  }

  #row(item) {
    const { name, file, attachment, error } = item;
    const remove = iconButton("close", say.removeFile(name), () => {
      item.stop?.abort();
      this.#replace(item, null);
      this.#onProblem("");
    });
    const state = error ? h("small", { role: "alert" }, error.message) : attachment ? h("small", { role: "status" }, sizeOf(attachment.size)) : item.progress;
    return h(
      error ? "li.failed" : "li",
      {},
      this.#preview(item),
      h("div", {}, h("bdi.clipped", {}, name), state),
      error?.retryable && button("small", say.retry, () => this.#upload(file, item)),
      remove,
    );
  }

  /** Most browsers cannot show an iPhone's photo until the server has converted it. */
  #preview({ file, attachment, error }) {
    const frame = h("span.preview", {}, icon(error ? "alert" : "article"));
    const image = h("img", { alt: "", onload: () => frame.replaceChildren(image) });
    if (attachment?.width) this.#files().url(attachment.id).then((url) => (image.src = url), () => {});
    else if (!attachment && !error && file.type.startsWith("image/")) {
      image.src = URL.createObjectURL(file);
      for (const type of ["load", "error"]) image.addEventListener(type, () => URL.revokeObjectURL(image.src));
    }
    return frame;
  }
}
