// The interface's words. The English is the key, but for the server's own names.

import chinese from "./chinese.js";
import messages from "./chinese-messages.js";

export const language = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

const english = {
  dead: "No audio",
  "breaking-up": "Breaking up",
  clipping: "Clipping",
  "stale-depth": "Depth is stale",
  behind: "Captions behind",
  "disk-filling": "Disk filling",
  "disk-full": "Disk full",
  "not-recording": "Not recording",
  log: "Log not saved",
  webhook: "Webhook fails",
  "channels-file": "Channels file",
  internal: "Internal fault",
};

/** Each {} takes the next value. */
export function t(key, ...values) {
  const words = language === "zh" ? chinese : english;
  return (Object.hasOwn(words, key) ? words[key] : key).replaceAll("{}", () => values.shift());
}

/** A message of the server's, or an entry of the log, in the page's language if it has a code. */
export function worded({ text, code, fields }) {
  if (language !== "zh" || !Object.hasOwn(messages, code)) return text;
  return messages[code].replaceAll(/\{(\w+)\}/g, (_, name) => fields[name]);
}

export function switchLanguage() {
  localStorage.language = language === "zh" ? "en" : "zh";
  location.reload();
}
