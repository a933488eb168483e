// One account's profile and posts. People's words only ever become text nodes.

const FIGURES = { followers: "followers", following: "following", lifetime_posts: "posts", lists: "lists" };
const HANDLE_OR_LINK = /(@\w+(?:[.@-]\w+)*|https?:\/\/\S+)/;

const byId = (id) => document.getElementById(id);
const withoutAt = (name) => name.replace(/^@/, "");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Text that keeps its own direction, and does not turn its neighbours round. */
const isolated = (text, dir = "auto") => element("bdi", { dir }, text);

/** Handles and links read from left to right, even inside Arabic or Hebrew. */
function prose(text) {
  return (text ?? "").split(HANDLE_OR_LINK).map((part, index) => (index % 2 ? isolated(part, "ltr") : part));
}

function nameOf({ name, handle, user }) {
  const parts = [name && isolated(name), handle && isolated(`@${withoutAt(handle)}`, "ltr")];
  return name && handle ? [parts[0], " ", parts[1]] : [parts.find(Boolean) ?? isolated(user)];
}

function postItem({ day, is_repost: isRepost, place_name: place, text }) {
  const about = [day, isRepost && "repost of another's words", place].filter(Boolean).join(" · ");
  return element(
    "li",
    {},
    element("div", { className: "faint" }, about),
    element("div", { className: "text", dir: "auto" }, ...prose(text)),
  );
}

function showCard(account) {
  const location = account.profile_location;
  byId("who").replaceChildren(...nameOf(account));
  byId("location").replaceChildren(...(location ? ["Location: ", isolated(location)] : []));
  byId("bio").replaceChildren(...prose(account.bio));
  byId("figures").textContent = Object.entries(FIGURES)
    .filter(([name]) => account[name] != null)
    .map(([name, word]) => `${account[name].toLocaleString("en")} ${word}`)
    .join(" · ");
  byId("posts").replaceChildren(...(account.latest ?? []).map(postItem));
}
