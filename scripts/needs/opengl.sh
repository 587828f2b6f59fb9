# The tests of `gputally run` on OpenGL, and the headers that its hooks are held against.
apt_needs libegl-dev libegl-mesa0 libgl-dev libgles-dev libopengl-dev libgl1-mesa-dri libglx-mesa0 \
    libx11-dev xvfb xauth glmark2-x11 glmark2-es2-x11 musl-tools
