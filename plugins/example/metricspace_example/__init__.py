"""Names this package's plugins. Every run reads this file, so the classes are imported only on use."""

import metricspace as ms


@ms.hookimpl
def metricspace_metrics() -> dict[str, str]:
    return {"hellinger": "metricspace_example.hellinger:Hellinger"}


@ms.hookimpl
def metricspace_datasets() -> dict[str, str]:
    return {"histograms": "metricspace_example.histograms:Histograms"}


@ms.hookimpl
def metricspace_algorithms() -> dict[str, str]:
    return {"medoid": "metricspace_example.medoid:Medoid"}
