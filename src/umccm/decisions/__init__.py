"""From a score to a decision: costs, operating points, reasons and drift."""
