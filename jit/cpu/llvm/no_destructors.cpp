/// The linker redirects the registration of every static destructor in the library here. None may run, because another
/// thread can still be using the library while the process exits.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
