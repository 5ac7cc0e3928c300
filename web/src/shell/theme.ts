// Light or dark: the system's choice, until the user makes one.
const storageKey = "tablecast.theme";

export function restoreTheme(): void {
  const saved = localStorage.getItem(storageKey);
  if (saved) document.documentElement.dataset.theme = saved;
}

export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = document.documentElement.dataset.theme ?? system;
  localStorage.setItem(storageKey, current === "dark" ? "light" : "dark");
  restoreTheme();
}
