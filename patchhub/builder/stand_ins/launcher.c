/* What a link of empty objects leaves. compiler.sh writes the call's name over the placeholder. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
  char **line = calloc(count + 4, sizeof *line);
  line[0] = "python3";
  line[1] = "-I";
  line[2] = "/opt/patchhub/stand-ins/real_program.py";
  line[3] = "PLACEHOLDER_FOR_THE_CALL";
  memcpy(line + 4, words + 1, (count - 1) * sizeof *line);
  setenv("PATH", REAL_PATH, 1);
  return execvp(line[0], line);
}
