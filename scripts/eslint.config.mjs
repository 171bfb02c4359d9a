// For the tests' JavaScript. `make lint` copies this beside the packages that it imports.
import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { languageOptions: { globals: globals.node } }];
