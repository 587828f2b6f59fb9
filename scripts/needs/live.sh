# A terminal, and the test in which Prometheus scrapes a run.
apt_needs bsdutils
if heavy; then
    apt_needs prometheus
fi
