// Calls one function of a millisecond, some of the time while the recording is paused.
#include "truth.h"

#include "dlight.h"

APART void step(void) { burn(MS); }

int main(void) {
    for (int call = 0; call < 250; call++) {
        if (call == 100) dlight_pause();
        if (call == 150) dlight_resume();
        step();
    }
}
