/** The menu at the top right: alerts, the team, and signing out. */

import { h } from "../shared/dom.js";
import { button, icon } from "../shared/icons.js";
import { changePassword, signOut } from "../shared/owner.js";
import { dialog, field, tell } from "./forms.js";
import { me } from "./me.js";

export function menu(alerts) {
  const items = h(
    "div.menu",
    { id: "menu", popover: true, onclick: (event) => event.target.matches("a, button") && items.hidePopover() },
    toggle("Play a sound", alerts.sound, () => alerts.chime()),
    toggle("Show notifications", alerts.notify, allowNotifications),
    h("a.button.quiet.to-chat", { href: "./" }, "Open the chat"),
    me.isOwner && h("a.button.quiet", { href: "#team" }, "Team"),
    me.account && button("quiet", "Change password", askForPassword),
    button("quiet", "Sign out", () => signOut().catch(tell)),
  );
  return h(
    "div.exits",
    {},
    h("a.button.quiet.small.to-chat", { href: "./" }, icon("chat"), "Open the chat"),
    h(
      "button.button.quiet.small",
      { popovertarget: "menu", "aria-label": me.account ? `${me.account}: menu` : "Menu" },
      icon("person"),
      me.account && h("span.clipped", {}, me.account),
    ),
    items,
  );
}

/** `turnOn` throws if it cannot be had. */
function toggle(label, setting, turnOn) {
  async function onchange() {
    try {
      if (box.checked) await turnOn();
    } catch (error) {
      box.checked = false;
      tell(error);
    }
    setting.set(box.checked);
  }
  const box = h("input", { type: "checkbox", checked: setting.get(), onchange });
  return h("label", {}, box, label);
}

async function allowNotifications() {
  if ((await window.Notification?.requestPermission()) !== "granted")
    throw new Error("This browser does not allow notifications from here. They need HTTPS, and your permission.");
}

function askForPassword() {
  const password = (label, name, autocomplete) => field(label, { name, type: "password", required: true, autocomplete });
  dialog({
    title: "Change your password",
    text: "It needs at least 10 characters. You will be signed out everywhere else.",
    content: [password("Present password", "old", "current-password"), password("New password", "fresh", "new-password")],
    action: "Change",
    act: ({ old, fresh }) => changePassword(old, fresh),
  });
}
