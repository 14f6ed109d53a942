// What the reader has chosen to look at. A control names its key in `data-view`, and several may share one.

export const view = { resource: "memory", hours: "24", filter: "", show: "all", figure: "lendable", sort: "name" };

export function watchControls(onChange) {
  const choose = ({ target }) => {
    const key = target.dataset.view;
    if (!key || view[key] === target.value) return;
    view[key] = target.value;
    syncControls();
    onChange();
  };
  document.addEventListener("input", choose);
  document.addEventListener("change", choose);
  syncControls();
}

function syncControls() {
  for (const control of document.querySelectorAll("[data-view]")) {
    const value = view[control.dataset.view];
    if (control.type === "radio") control.checked = control.value === value;
    else if (control.value !== value) control.value = value;
  }
}
