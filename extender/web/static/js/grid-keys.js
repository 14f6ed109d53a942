// Makes a CSS grid of links one stop for Tab, with arrow keys to move inside it.

const PAGE_ROWS = 10;

export function watchGridKeys(grid) {
  grid.addEventListener("focusin", ({ target }) => {
    if (target === grid) return;
    grid.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    target.setAttribute("tabindex", 0);
  });

  grid.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return;
    const cells = [...grid.children];
    const at = cells.indexOf(event.target);
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const last = cells.length - 1;
    const to = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at - columns,
      ArrowDown: at + columns,
      PageUp: Math.max(at - PAGE_ROWS * columns, 0),
      PageDown: Math.min(at + PAGE_ROWS * columns, last),
      Home: 0,
      End: last,
    }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    cells[to]?.focus();
  });
}
