// compile SOURCE --offload-arch=TARGET OUTPUT: makes a code object with hiprtc, which needs no GPU.
#include <stdio.h>
#include <stdlib.h>

int hiprtcCreateProgram(void **, const char *, const char *, int, void *, void *);
int hiprtcCompileProgram(void *, int, char **);
int hiprtcGetCodeSize(void *, size_t *);
int hiprtcGetCode(void *, char *);

int main(int count, char **arguments) {
  static char source[1 << 16];
  void *program;
  size_t bytes;
  if (!fread(source, 1, sizeof source - 1, fopen(arguments[1], "r")) ||
      hiprtcCreateProgram(&program, source, "kernels.hip", 0, 0, 0) ||
      hiprtcCompileProgram(program, 1, &arguments[2]) || hiprtcGetCodeSize(program, &bytes))
    return 1;
  char *code = malloc(bytes);
  return hiprtcGetCode(program, code) || fwrite(code, 1, bytes, fopen(arguments[3], "w")) != bytes;
}
