import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv", "build", "dist", "runs", "serving"] },
  js.configs.recommended,
  { files: ["crepe_kim/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["benchmarks/**", "docs/**", "tests/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
