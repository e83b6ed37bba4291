"""Setting results out: tables, figures, and the published figures beside ours."""
