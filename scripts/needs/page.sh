# The page's tests in a browser. Where there is no such package, CHROMIUM names another build.
if heavy; then
    [ -n "${CHROMIUM:-}" ] || apt_needs chromium
    apt_needs fonts-dejavu-core
    pip_needs playwright==1.55.0
fi
