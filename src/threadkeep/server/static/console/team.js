/** The owner's page of who is on the team. */

import { h } from "../shared/dom.js";
import { copyButton } from "../shared/code.js";
import { moment, words } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { choice, dialog, field, tell } from "./forms.js";
import { card, none, sheet } from "./sheet.js";

export function team() {
  async function load(reload) {
    const members = await ownerApi.call("GET", "v1/team");
    const list = h("ul.cases.members", {}, members.map((member) => row(member, reload)));
    return card("whole", "Accounts", members.length ? list : none("Nobody has an account yet."));
  }
  return sheet("Team", load, (reload) => button("primary", "Invite someone", () => askWhom(reload)));
}

function row({ name, role, has_password, invited_until }, reload) {
  const link = invited_until && `has a link until ${moment(invited_until)}`;
  const state = has_password ? link : (link ?? "has not joined, and their link has expired");
  const remove = () =>
    dialog({
      title: `Remove ${name}?`,
      text: "They are signed out at once, and their conversations go back to the queue.",
      action: "Remove them",
      danger: true,
      act: () => ownerApi.call("DELETE", `v1/team/${encodeURIComponent(name)}`).then(reload),
    });
  return h(
    "li",
    {},
    h("div.item", {}, h("strong", { dir: "auto" }, name), h("small", {}, [words(role), state].filter(Boolean).join(" · "))),
    h(
      "div.actions",
      {},
      button("small", "New link", () => invite({ name, expect: "member" }, reload).catch((error) => (reload(), tell(error)))),
      button("quiet.small.danger", "Remove", remove),
    ),
  );
}

function askWhom(reload) {
  const roles = { operator: "Operator: works conversations", editor: "Editor: also edits and publishes guidance", owner: "Owner: can do all that the key can" };
  dialog({
    title: "Invite someone",
    text: "Customers see this name, and it is the one to sign in with.",
    content: [field("Name", { name: "name", required: true, maxlength: 60, autocomplete: "off" }), choice("Role", { name: "role" }, roles)],
    action: "Invite",
    act: (values) => invite({ ...values, expect: "new" }, reload),
  });
}

async function invite(values, reload) {
  const { member, link } = await ownerApi.call("POST", "v1/team", values);
  reload();
  const shown = h("code.plain", {}, link);
  dialog({
    title: `Send this link to ${member.name}`,
    text: "With it they choose a password. It works once, for seven days, and is not shown again.",
    content: h("div.invitation", {}, shown, copyButton("primary.small", shown)),
  });
}
