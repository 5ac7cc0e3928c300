import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { post } from "../api/client";
import { queries } from "../api/queries";
import icon from "../icon.svg";
import { Notice } from "../parts/Notice";

export async function logIn(proof: object): Promise<void> {
  await post("/login", proof);
  await queries.resetQueries(); // Nothing that the last user saw may stay.
}

export function Login({ wasRefused }: { wasRefused: boolean }) {
  const [byToken, setByToken] = useState(false);
  const login = useMutation({ mutationFn: logIn, gcTime: 0 });
  return (
    <main className="login">
      <title>Log in · Tablecast</title>
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          login.mutate(Object.fromEntries(new FormData(event.currentTarget)));
        }}
      >
        <img src={icon} alt="" width={40} height={40} />
        <h1>Log in to Tablecast</h1>
        {login.error && <Notice tone="bad">{login.error.message}</Notice>}
        {wasRefused && login.isIdle && <Notice tone="warn">That link has expired, or was used before.</Notice>}
        {byToken ? (
          <label>
            Token
            <input name="token" type="password" autoComplete="off" required />
          </label>
        ) : (
          <>
            <label>
              User
              <input name="user" autoComplete="username" autoCapitalize="none" required />
            </label>
            <label>
              Password
              <input name="password" type="password" autoComplete="current-password" required />
            </label>
          </>
        )}
        <button type="submit" className="button primary" disabled={login.isPending}>
          Log in
        </button>
        <button type="button" className="button quiet" onClick={() => setByToken(!byToken)}>
          {byToken ? "Use a password" : "Use a token"}
        </button>
      </form>
      <p className="muted">
        On the server's own machine, <code>tablecast ui</code> logs you in.
      </p>
    </main>
  );
}
