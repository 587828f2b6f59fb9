# Mesa's AMD drivers and the shim that lets them start with no GPU, from Debian 12's backports.
# They are unpacked into the tools folder, so the system's Mesa stays as it is.

unpack_backported_mesa() {
    local root=$tools/mesa-backports work package
    work=$(mktemp -d)
    mkdir -p "$work/lists/partial" "$work/debs"
    chmod -R a+rwX "$work"
    for package in bookworm bookworm-backports; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
            "http://deb.debian.org/debian $package main"
    done >"$work/sources.list"
    local private=(apt-get -q -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1)
    "${private[@]}" update
    (cd "$work/debs" && "${private[@]}" -t bookworm-backports download mesa-drm-shim \
        mesa-vulkan-drivers mesa-libgallium libegl-mesa0 libgl1-mesa-dri libgbm1 libdrm2 \
        libdrm-amdgpu1 libdrm-intel1)
    for package in "$work"/debs/*.deb; do
        dpkg-deb -x "$package" "$root"
    done
    touch "$root/complete"
    rm -rf "$work"
}

if heavy; then
    apt_needs debian-archive-keyring libllvm15 libelf1 libsensors5 libxcb-randr0 libxcb-dri3-0
    [ -e "$tools/mesa-backports/complete" ] || unpack_backported_mesa
fi
