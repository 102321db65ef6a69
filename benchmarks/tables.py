"""The report's tables."""


def markdown(frame, digits=3):
    frame = frame.astype(object).where(frame.notna(), None)
    return frame.to_markdown(floatfmt=f".{digits}f", missingval="–", tablefmt="github")
