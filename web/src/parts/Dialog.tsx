import { X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./IconButton";

function showModal(dialog: HTMLDialogElement | null) {
  dialog?.showModal();
  return () => dialog?.close(); // Which gives the focus back.
}

type Props = { title: string; close: () => void; bare?: boolean; children: ReactNode };

export function Dialog({ title, close, bare, children }: Props) {
  return (
    <dialog ref={showModal} aria-label={title} onClose={close} closedby="any">
      {bare ? (
        children
      ) : (
        <>
          <header className="row">
            <h2 className="grow clip">{title}</h2>
            <IconButton icon={X} label="Close" onClick={close} />
          </header>
          <div className="stack">{children}</div>
        </>
      )}
    </dialog>
  );
}
