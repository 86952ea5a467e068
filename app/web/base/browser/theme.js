// Light or dark: as the system has it, until the user chooses.

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("likelens-theme") ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem("likelens-theme") === (system === "dark" ? "light" : "dark")) {
    localStorage.removeItem("likelens-theme");
  } else {
    localStorage.setItem("likelens-theme", system === "dark" ? "light" : "dark");
  }
  applyTheme();
}
