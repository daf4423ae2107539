"""The ratios to the peers, as bars."""


def plot(ratios: dict[str, tuple[float, float]]) -> str:
    """Each type has its ratio with all threads, and with one."""
    left, top, height = 80, 50, 50 + 40 * len(ratios) + 10
    unit = 480 / max(max(pair) for pair in ratios.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 620 {height}" width="620" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="10" y="20" font-weight="bold">Speed, as a multiple of the fastest peer (dashed)</text>',
        '<text x="10" y="38"><tspan fill="#0b6e75">■</tspan> all threads <tspan fill="#8fc7cb">■</tspan> one thread</text>',
    ]
    for row, (kind, pair) in enumerate(ratios.items()):
        parts.append(f'<text x="10" y="{top + 40 * row + 21}">{kind}</text>')
        for y, ratio, colour in zip(
            (top + 40 * row, top + 40 * row + 16), pair, ("#0b6e75", "#8fc7cb")
        ):
            parts.append(
                f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="15" fill="{colour}"/>'
            )
            parts.append(
                f'<text x="{left + ratio * unit + 5:.0f}" y="{y + 12}">{ratio:.1f}×</text>'
            )
    parts.append(
        f'<path d="M{left + unit:.0f} {top - 4}V{height - 12}" stroke="#000" stroke-dasharray="4 3"/>'
    )
    return "\n".join([*parts, "</svg>", ""])
