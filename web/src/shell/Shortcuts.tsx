import { useEffect } from "react";
import { Dialog } from "../parts/Dialog";
import { Facts } from "../parts/Facts";
import { go } from "./route";
import { sections } from "./sections";
import type { OpenProject } from "./session";

export function useShortcuts(project: OpenProject, open: (dialog: "search" | "help") => void): void {
  useEffect(() => {
    let followsG = false;
    function onKey(event: KeyboardEvent) {
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      const isBusy = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
      const key = hasModifier || isBusy ? "" : event.key;
      const section = followsG ? sections.find((candidate) => candidate.key === key) : undefined;
      followsG = key === "g" && !section;
      if (section) go(project.links.section(section.path));
      else if (key === "/" || (event.key === "k" && (event.ctrlKey || event.metaKey))) open("search");
      else if (key === "?") open("help");
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [project, open]);
}

export function ShortcutHelp({ close }: { close: () => void }) {
  const shortcuts = {
    Search: "/",
    ...Object.fromEntries(sections.map(({ title, key }) => [`Go to ${title}`, `g ${key}`])),
    "Move in a list": "↑ ↓",
    "Run a query": "Ctrl Enter",
    "Close a panel or dialog": "Esc",
  };
  const keycaps = (keys: string) => [...keys.split(" ").entries()].map(([at, key]) => <kbd key={at}>{key}</kbd>);
  return (
    <Dialog title="Keyboard shortcuts" close={close}>
      <Facts of={Object.entries(shortcuts).map(([what, keys]) => [what, keycaps(keys)])} />
    </Dialog>
  );
}
