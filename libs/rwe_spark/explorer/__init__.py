"""Options for one patient. The rules are recommend.js, which the report's page and `rwe recommend` both run."""
