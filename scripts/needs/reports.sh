# Outside readers of profiles and of their exports.
apt_needs sqlite3
if heavy; then
    command -v java >/dev/null || apt_needs default-jre-headless
    pip_needs duckdb==2.0.1 perfetto==0.59.1 pyarrow==27.0.0 pyspark==4.3.0
fi
