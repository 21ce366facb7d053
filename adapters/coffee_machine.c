/* An implementation of MACHINE in csp_models/case_studies/coffee_machine.csp. With any argument, it keeps a change of 15. */

#include "cspcheck_adapter.h"

enum { PRICE = 30 };

static enum { IDLE, PAYING, OWING } phase;
static const char *serving;
static int paid;
static bool is_faulty;

static void reset(void) {
    phase = IDLE;
    paid = 0;
}

static bool perform(const char *event) {
    int amount = 0;
    if (phase == IDLE && strcmp(event, "choose.Coffee") == 0) {
        serving = "serve.Coffee";
        phase = PAYING;
    } else if (phase == IDLE && strcmp(event, "choose.Tea") == 0) {
        serving = "serve.Tea";
        phase = PAYING;
    } else if (phase == PAYING && paid < PRICE && sscanf(event, "coin.%d", &amount) == 1) {
        paid += amount;
    } else if (phase == PAYING && paid >= PRICE && strcmp(event, serving) == 0) {
        paid = is_faulty && paid == PRICE + 15 ? 0 : paid - PRICE;
        phase = OWING;
    } else if (phase == OWING && sscanf(event, "change.%d", &amount) == 1 && amount == paid) {
        reset();
    } else {
        return false;
    }
    return true;
}

int main(int count, char **arguments) {
    (void)arguments;
    is_faulty = count > 1;
    cspcheck_serve(reset, perform);
    return 0;
}
