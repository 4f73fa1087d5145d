// Preloaded into a Neovim: while the file $CCH_DEAD_FLAG exists, any use of a path under $CCH_DEAD_FOLDER blocks, as on
// a network mount whose server has gone.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void block(const char *path) {
  const char *folder = getenv("CCH_DEAD_FOLDER"), *flag = getenv("CCH_DEAD_FLAG");
  while (path && folder && strncmp(path, folder, strlen(folder)) == 0 && access(flag, F_OK) == 0) {
    usleep(100000);
  }
}

// Each of these takes five words at most, of which the first or the second is the path.
#define WRAP(name, path)                                                                                               \
  long wrap_##name(long a, long b, long c, long d, long e) __asm__(#name);                                             \
  long wrap_##name(long a, long b, long c, long d, long e) {                                                           \
    block((const char *)path);                                                                                         \
    return ((long (*)(long, long, long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c, d, e);                           \
  }

WRAP(open, a)
WRAP(open64, a)
WRAP(opendir, a)
WRAP(scandir64, a)
WRAP(stat, a)
WRAP(stat64, a)
WRAP(lstat64, a)
WRAP(statx, b)
WRAP(mkdir, a)
WRAP(rename, a)
WRAP(unlink, a)

// With $CCH_DEAD_ON_WATCHING, the mount goes just as a watch starts on a path that holds that text.
int inotify_add_watch(int descriptor, const char *path, unsigned mask) {
  static int has_gone;
  const char *name = getenv("CCH_DEAD_ON_WATCHING");
  if (name && strstr(path, name) && !has_gone++) {
    fclose(fopen(getenv("CCH_DEAD_FLAG"), "w"));
  }
  block(path);
  return ((int (*)(int, const char *, unsigned))dlsym(RTLD_NEXT, "inotify_add_watch"))(descriptor, path, mask);
}
