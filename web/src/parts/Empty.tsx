import { CircleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

type Props = { title: string; icon?: LucideIcon; children?: ReactNode; example?: string; action?: ReactNode };

/** Says why there is nothing to show, and what would change that. */
export function Empty({ title, icon: Icon = CircleAlert, children, example, action }: Props) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children && <p className="muted">{children}</p>}
      {example && <pre>{example}</pre>}
      {action}
    </div>
  );
}
