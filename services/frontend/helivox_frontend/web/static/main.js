// The login, and the frame around the views.

import { call, request, session } from "./api.js";
import { act, button, clock, dialog, el, field, fill, say, submit, table } from "./dom.js";
import { connect } from "./feed.js";
import { filesView } from "./files.js";
import { liveView } from "./live.js";
import { logView } from "./log.js";
import { settingsView } from "./settings.js";
import { language, switchLanguage, t } from "./strings.js";
import { trainingView } from "./training.js";
import { soundSwitch, warnings, watch } from "./warnings.js";

const languageSwitch = () => el("button", { onclick: switchLanguage, lang: language === "zh" ? "en" : "zh" }, language === "zh" ? "English" : "中文");

function login() {
  const key = el("input", { name: "key", type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const user = el("input", { autocomplete: "username", maxLength: 64 });
  const onsubmit = act(async () => {
    await call("login", { key: key.value, user: user.value });
    location.reload();
  });
  fill(document.body, el("form.login", { onsubmit }, el("h1", {}, "Helivox"), field("Key", key), field("Your name, for the log", user), submit("Log in"), languageSwitch()));
}

function keys() {
  const rows = [
    ["1 – 5", "Go to a view"], ["A", "Go to the first alert; Enter acknowledges it"], ["/", "Search the log"], ["Tab ↑ ↓", "Move to a list, and through its lines"],
    ["Enter", "Replay the line"], ["E", "Correct the line, in the log"], ["Esc", "Close or cancel"],
  ];
  dialog(t("Shortcuts"), table(["", ""], rows.map(([key, meaning]) => [el("kbd", {}, key), t(meaning)])));
}

function frame() {
  const views = {
    ...(session.live && { live: ["Live", liveView()], log: ["Log", logView()] }),
    files: ["Files", filesView()],
    training: ["Training", trainingView()],
    settings: ["Settings", settingsView()],
  };
  const names = Object.keys(views);
  const links = names.map((name) => el("a", { href: `#${name}` }, t(views[name][0])));
  const now = el("time.now", {});
  const logOut = session.has_keys && button("Log out", async () => (await call("logout"), location.reload()));
  const who = session.has_keys && el("span.facts", {}, `${session.name} · ${t(session.role)}`);
  fill(document.body,
    el("header.top", {}, el("h1", {}, "Helivox"), el("nav", {}, links), session.live && soundSwitch, now, who, languageSwitch(), button("Shortcuts", keys), logOut),
    warnings,
    el("main", {}, names.map((name) => views[name][1].node)),
  );

  function route() {
    const current = names.find((name) => `#${name}` === location.hash) ?? names[0];
    names.forEach((name, at) => {
      views[name][1].node.hidden = name !== current;
      links[at].ariaCurrent = name === current ? "page" : null;
    });
    act(() => views[current][1].shown?.())();
  }

  addEventListener("hashchange", route);
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
    if (names[event.key - 1]) links[event.key - 1].click();
    else if (event.key.toLowerCase() === "a") warnings.querySelector(".ack")?.focus();
    else if (event.key === "?") keys();
    else if (event.key === "/" && views.log) {
      event.preventDefault();
      history.pushState(null, "", "#log");
      route();
      views.log[1].node.querySelector("input").focus();
    }
  });
  const tick = () => say(now, `${clock(Date.now())} UTC`);
  setInterval(tick, 250);
  setInterval(() => request("session").catch(() => {}), 3600e3); // which renews it
  tick();
  route();
  if (session.live) watch(), connect();
}

async function start() {
  try {
    Object.assign(session, await (await request("session")).json());
  } catch (error) {
    if (error.status === 401) return login();
    fill(document.body, el("p.lost", {}, error.message));
    return setTimeout(start, 1000);
  }
  frame();
}

document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
start();
