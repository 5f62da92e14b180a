/** Editing the draft, with the chat that tries it alongside. */

import { fill, h, setText } from "../../shared/dom.js";
import { button } from "../../shared/icons.js";
import { ownerApi } from "../../shared/owner.js";
import { overlapWarning } from "../answers.js";
import { dialog, field, STAY_OPEN } from "../forms.js";
import { card, none } from "../sheet.js";
import { several } from "./changes.js";
import { Clash, draft, hasUnsaved, unsaved } from "./draft.js";
import { Trial } from "./trial.js";

const PAUSE_MS = 700;
const ROWS_SHOWN = 20;
const LISTS = {
  answers: {
    heading: "Answers",
    about: "Facts that the bot should know. It looks them up when a customer asks, like help articles.",
    add: "Add an answer",
    labels: ["Question", "Answer"],
    hint: () => "Any customer may see both parts, so leave out names and numbers of orders.",
  },
  procedures: {
    heading: "Procedures",
    about: "Steps to follow in one situation, such as a damaged parcel.",
    add: "Add a procedure",
    labels: ["Name", "When it applies, and its steps"],
    hint: ({ tools }) => `Say in the first line when it applies. ${tools.length ? `The steps may use these tools: ${tools.join(", ")}.` : ""}`,
    example: "When: a parcel has arrived damaged\n1. Apologise, and ask for the order number.\n2. Offer a replacement before a refund.",
  },
};

/** It outlasts a visit to another page. */
let trial;

/** `test` is the id of a saved test to show first, and `topic` names what the overview found unresolved. */
export function editor({ test = draft.fixing, topic }) {
  draft.fixing = test;
  const status = h("span.tag", { role: "status" });
  const problem = h("p.problem", { role: "alert" });
  const cards = h("div.cards", {}, h("p.empty.whole", {}, "Loading…"));
  trial ??= new Trial();

  function showStatus() {
    const { changes, version, problem: why } = draft.state;
    const settled = changes.length ? `Draft saved: ${several(changes.length, "change")}` : version ? `Version ${version} is live` : "No changes";
    setText(status, hasUnsaved() ? "Not saved yet" : settled);
    status.classList.toggle("warning", changes.length > 0);
    setText(problem, why ?? "");
  }

  async function load() {
    const [{ folder }, cases] = await Promise.all([draft.load(), test && ownerApi.call("GET", "v1/guidance/replays")]);
    const toFix = cases?.tests.find(({ id }) => id === test);
    const box = (part, label, attributes) => textBox(part, label, attributes, showStatus);
    const example = "If a parcel is late, apologise once and offer to track it.";
    fill(
      cards,
      toFix && !topic && fixCard(toFix),
      topic && h("p.card.whole.to-fix", { dir: "auto" }, `To improve: conversations about “${topic}”.`),
      card(
        "whole",
        "Instructions",
        h("small", {}, "How the bot should behave, in plain words, as you would tell a new colleague. Give each its own paragraph."),
        box("instructions", h("span.unseen", {}, "Instructions"), { rows: 6, placeholder: `For example: ${example}` }),
        fixedRules(folder),
      ),
      listCard("answers", showStatus),
      listCard("procedures", showStatus),
      card(
        "whole",
        "Welcome",
        box("greeting", "Greeting", { rows: 2, placeholder: folder.greeting }),
        box("suggestions", "Suggested questions, one a line", { rows: 3, placeholder: folder.suggestions.join("\n") }),
      ),
    );
    trial.describe(folder);
    showStatus();
  }

  load().catch((error) => fill(cards, h("p.problem.whole", { role: "alert" }, error.message)));
  const history = h("a.button.quiet.small", { href: "#guidance?view=history" }, "History");
  const onward = h("a.button.primary.small", { href: "#guidance?view=publish" }, "Test and publish");
  const head = h("div.guidance-head", {}, h("h2", {}, "Guidance"), status, h("div.actions", {}, history, onward));
  const about = h("p.muted", {}, "Your edits are saved in a draft. Customers notice nothing until you publish it.");
  return h("div.guidance", {}, h("section.editor", { "aria-label": "The draft" }, head, h("div.editing", {}, about, problem, cards)), trial.element);
}

function fixCard({ expectations }) {
  const row = ({ say, reply, should }) =>
    h(
      "dl",
      {},
      Object.entries({ "The customer said": say, "The bot replied": reply, "It should": should }).flatMap(([name, text]) => [
        h("dt", {}, name),
        h("dd.plain", { dir: "auto" }, text),
      ]),
    );
  const tryIt = button("small", "Try this message", () => trial.startWith(expectations.at(-1).say));
  const advice = h("small", {}, "Saved as a test. Write an instruction or an answer below, and then choose Test and publish.");
  return card("whole.to-fix", "The reply to fix", expectations.map(row), h("div.ends", {}, advice, tryIt));
}

/** It saves itself after a pause in the typing. */
function textBox(part, label, attributes, onChange) {
  const kept = unsaved(part);
  let { text: value, seen } = kept.get() ?? { text: draft.textOf(part), seen: draft.textOf(part) };
  let timer;
  const trouble = h("div", { role: "alert" });
  const labelled = field(label, { ...attributes, value, oninput: typed, onblur: save }, "textarea");
  const input = labelled.querySelector("textarea");
  save();

  function typed() {
    kept.set({ text: input.value, seen });
    clearTimeout(timer);
    timer = setTimeout(save, PAUSE_MS);
    onChange();
  }

  async function save() {
    clearTimeout(timer);
    if (!kept.get() || trouble.querySelector(".overlaps")) return;
    const text = input.value;
    function onSaved(stored) {
      seen = stored;
      kept.set(input.value === text ? null : { text: input.value, seen });
    }
    try {
      await draft.save({ part, text, seen: () => seen, onSaved });
      fill(trouble);
    } catch (error) {
      fill(trouble, error instanceof Clash ? clash(error) : h("p.problem", {}, error.message));
    }
    onChange();
  }

  function clash({ message, theirs }) {
    function keep(text) {
      seen = theirs;
      input.value = text;
      fill(trouble);
      save();
    }
    const choices = [button("small", "Use theirs", () => keep(theirs)), button("small", "Replace it with mine", () => keep(input.value))];
    const quoted = h("blockquote.plain", { dir: "auto" }, theirs || "(nothing)");
    return h("div.overlaps", {}, h("p", {}, `${message} It now says:`), quoted, h("div.actions", {}, choices));
  }

  return h("div.text-box", {}, labelled, trouble);
}

function listCard(part, onChange) {
  const kind = LISTS[part];
  const list = h("div");
  const filter = h("input.field", { type: "search", placeholder: "Filter", "aria-label": `Filter the ${part}`, oninput: show });

  function show() {
    const all = Object.entries(draft.state.draft[part]);
    const edited = new Set(draft.state.changes.filter((it) => it.part === part).map((it) => it.title));
    const found = all.filter((each) => each.join(" ").toLowerCase().includes(filter.value.trim().toLowerCase()));
    found.sort(([one], [other]) => edited.has(other) - edited.has(one));
    const row = ([title, text]) =>
      h(
        "li",
        {},
        h("div.item", {}, h("strong.plain", { dir: "auto" }, title), h("p.muted.clipped", { dir: "auto" }, text)),
        h(
          "div.actions",
          {},
          edited.has(title) && h("span.tag.warning", {}, "Draft"),
          button("small", "Edit", () => compose(title, text)),
          button("quiet.small", "Remove", () => remove(title, text)),
        ),
      );
    filter.hidden = all.length <= ROWS_SHOWN && !filter.value;
    const more = found.length > ROWS_SHOWN && none(`Filter to find the other ${found.length - ROWS_SHOWN}.`);
    fill(list, h("ul.cases", {}, found.slice(0, ROWS_SHOWN).map(row)), more);
  }

  const save = (...edits) => draft.save(...edits).finally(() => (show(), onChange()));

  function remove(title, seen) {
    const act = () => save({ part, title, text: "", seen });
    dialog({ title: `Remove “${title}” from the draft?`, action: "Remove it", danger: true, act });
  }

  function compose(oldTitle = "", oldText = "") {
    const overlaps = overlapWarning(oldTitle);
    let seen = oldText;
    async function act(values) {
      const title = values.title.trim().replace(/\s+/g, " ");
      if (!title) throw new Error(`It needs a ${kind.labels[0].toLowerCase()}.`);
      if (part === "answers" && (await overlaps.warn(values))) return STAY_OPEN;
      const isNew = title.toLowerCase() !== oldTitle.toLowerCase();
      const renamed = isNew && oldTitle ? [{ part, title: oldTitle, text: "", seen }] : [];
      try {
        await save(...renamed, { part, title, text: values.text, seen: isNew ? "" : seen });
      } catch (error) {
        if (!(error instanceof Clash)) throw error;
        if (isNew && draft.textOf(part, title)) throw new Error(`“${title}” is there already. Edit that one instead.`);
        seen = error.theirs;
        throw new Error(`${error.message} It now says: “${seen}”. Save again to replace that.`);
      }
    }
    dialog({
      title: oldTitle ? "Edit" : kind.add,
      text: kind.hint(draft.state.folder),
      content: [
        field(kind.labels[0], { name: "title", value: oldTitle, required: true, maxlength: 200, autocomplete: "off" }),
        field(kind.labels[1], { name: "text", value: oldText, required: true, rows: 8, placeholder: kind.example }, "textarea"),
        overlaps.element,
      ],
      action: "Save to the draft",
      act,
    });
  }

  show();
  const isUnused = part === "procedures" && !draft.state.folder.opens_procedures;
  const about = isUnused ? "This bot’s model is too small to follow procedures, so use instructions." : kind.about;
  return card("whole", kind.heading, h("div.ends", {}, h("small", {}, about), button("small", kind.add, () => compose())), filter, list);
}

function fixedRules({ rules, procedures }) {
  const procedure = ([name, text]) => h("details", {}, h("summary", {}, `Procedure: ${name}`), h("p.plain", { dir: "auto" }, text));
  const items = [...rules.map((rule) => h("p.plain", { dir: "auto" }, rule)), ...Object.entries(procedures).map(procedure)];
  if (!items.length) return null;
  return h(
    "details.fixed-rules",
    {},
    h("summary", {}, `Fixed rules and procedures (${items.length})`),
    h("small", {}, "Your engineer keeps these in the bot’s folder. They come before your guidance, and cannot be changed here."),
    h("ul.cases.short", { tabindex: 0, "aria-label": "Fixed rules" }, items.map((it) => h("li", {}, it))),
  );
}
