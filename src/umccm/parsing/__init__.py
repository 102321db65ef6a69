"""How values are spelt, in frames and files alike. Nothing here sees a label."""
