import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  build: {
    // The first to parse JSON numbers without loss.
    target: ["chrome123", "firefox135", "safari18.4"],
    assetsDir: "",
    // The server's content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 1000,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
