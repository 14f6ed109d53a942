// The open node lives in the URL's fragment, so that it can be linked to and Back closes it.

export const nodeUrl = (name) => `#node=${encodeURIComponent(name)}`;

export function watchRoute(onNode) {
  const follow = () => onNode(new URLSearchParams(location.hash.slice(1)).get("node") || null);
  addEventListener("hashchange", follow);
  follow();
}

/** Unlike assigning to `location.hash`, this neither scrolls to the top nor tells the watcher. */
export function leaveNode() {
  if (location.hash) history.pushState(null, "", location.pathname + location.search);
}
