"""Draws each race that has a goal as a bar: how many times as fast as the fastest peer."""


def draw(rows, path):
    from matplotlib.figure import Figure

    rows = [row for row in {row["work"]: row for row in rows}.values() if row["goal"]][::-1]
    figure = Figure(figsize=(9, 1 + 0.23 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [row["work"].replace("`", "") for row in rows]
    axes.barh(names, [row["ratio"] - 1 for row in rows], left=1, color="#4477aa")
    ratios = axes.secondary_yaxis("right")
    ratios.set_yticks(range(len(rows)), [f"{row['ratio']:,.1f}×" for row in rows], fontsize=8)
    axes.scatter([row["goal"] for row in rows], names, marker="|", color="#ee7733", label="goal", zorder=3)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.margins(x=0.1, y=0.01)
    axes.tick_params(labelsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=100)
