#include "base/assets.h"

#include <string.h>

const mf_asset *mf_asset_find(const char *name)
{
    for (const mf_asset *asset = mf_assets; asset->name; asset++)
        if (strcmp(asset->name, name) == 0)
            return asset;
    return NULL;
}
