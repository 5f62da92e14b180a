/** What a new conversation opens with. */

import { h } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { avatar } from "../shared/icons.js";
import { markdown } from "../shared/markdown.js";
import { say } from "../shared/text.js";

export function welcome(profile, { onPersona, onSuggestion }) {
  const suggestion = (text) => h("button.suggestion", { type: "button", onclick: () => onSuggestion(text) }, text);
  return h(
    "div.welcome",
    {},
    avatar(profile.name),
    h("h2", {}, say.welcome),
    profile.greeting && h("div.prose", { dir: "auto" }, markdown(profile.greeting)),
    profile.suggestions.length > 0 && h("div.suggestions", {}, profile.suggestions.map(suggestion)),
    profile.personas.length > 1 && personaChoice(profile, onPersona),
  );
}

function personaChoice({ personas, persona }, onPersona) {
  const option = (name) => {
    const radio = h("input", {
      type: "radio",
      name: "persona",
      checked: name === persona,
      onchange: () => onPersona(name),
    });
    return h("label", {}, radio, words(name));
  };
  const label = say.replyStyle;
  return h(
    "div.personas",
    { role: "radiogroup", "aria-label": label },
    label,
    h("div.segments", {}, personas.map(option)),
  );
}
