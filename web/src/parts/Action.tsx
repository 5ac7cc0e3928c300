// Buttons that change something on the server.
import { useMutation } from "@tanstack/react-query";
import type { LucideIcon } from "lucide-react";
import { useState } from "react";
import { queries } from "../api/queries";
import { useProject } from "../shell/session";
import { Dialog } from "./Dialog";
import { Notice } from "./Notice";

/** `failure` is to be rendered: it shows the server's refusal, if there is one. */
export function useAction(label: string, act: () => Promise<unknown>) {
  const { mutate, isPending, error, reset } = useMutation({
    mutationFn: act,
    onSuccess: () => queries.invalidateQueries({ queryKey: ["live"] }),
  });
  const failure = error && (
    <Dialog title={`${label} failed`} close={reset}>
      <Notice tone="bad">{error.message}</Notice>
    </Dialog>
  );
  return { run: () => mutate(), isPending, failure };
}

type Props = {
  label: string;
  icon: LucideIcon;
  act: () => Promise<unknown>;
  primary?: boolean;
  /** If given, the user must agree to it first. */
  warning?: string;
};

export function Action({ label, icon: Icon, act, primary, warning }: Props) {
  const isAllowed = useProject().may("develop");
  const { run, isPending, failure } = useAction(label, act);
  const [isAsking, setAsking] = useState(false);
  const agree = () => {
    setAsking(false);
    run();
  };
  return (
    <>
      <button
        type="button"
        className={primary ? "button primary" : "button"}
        disabled={!isAllowed || isPending}
        title={isAllowed ? undefined : "This needs the role developer or admin"}
        onClick={warning ? () => setAsking(true) : run}
      >
        <Icon />
        {label}
      </button>
      {isAsking && (
        <Dialog title={`${label}?`} close={() => setAsking(false)}>
          <p>{warning}</p>
          <div className="row end">
            <button type="button" className="button" onClick={() => setAsking(false)}>
              Go back
            </button>
            <button type="button" className="button danger" onClick={agree}>
              {label}
            </button>
          </div>
        </Dialog>
      )}
      {failure}
    </>
  );
}
