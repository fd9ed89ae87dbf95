/// The linker sends here the registration of every static destructor in the library. None may run, because another
/// thread can still be at work in it while the process exits.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
