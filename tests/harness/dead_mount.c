// Preloaded into a Neovim: while the file $CCH_DEAD_FLAG exists, any use of a path under $CCH_DEAD_FOLDER blocks, as on
// a network mount whose server has gone.
#define _GNU_SOURCE
#include <dlfcn.h>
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
WRAP(inotify_add_watch, b)
