import { X } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { IconButton } from "./IconButton";

type Props = { label: string; head: ReactNode; close: () => void; children: ReactNode };

function takeFocus(panel: HTMLElement | null) {
  panel?.focus();
}

/** Details of what is selected, beside it. */
export function Panel({ label, head, close, children }: Props) {
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => event.key === "Escape" && !document.querySelector("dialog") && close();
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [close]);
  return (
    <aside ref={takeFocus} tabIndex={-1} className="panel" aria-label={label}>
      <header className="row">
        {head}
        <IconButton icon={X} label="Close" onClick={close} />
      </header>
      <div className="stack">{children}</div>
    </aside>
  );
}
