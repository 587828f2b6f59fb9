# The test in which Prometheus scrapes a run.
if heavy; then
    apt_needs prometheus
fi
