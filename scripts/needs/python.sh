# The wheel's test.
if heavy; then
    pip_needs maturin==1.9.6 pandas==2.3.3 pyarrow==27.0.0
fi
