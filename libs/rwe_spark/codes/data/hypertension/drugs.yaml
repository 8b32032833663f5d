# Model-compiled, not clinician-reviewed. These add to the shipped classes.
# Products are known by ingredient name or ATC code, so NDCs need a table that names their ingredients.

classes:
  ace_inhibitor:
    label: ACE inhibitor
    source: ATC
    names: [benazepril, captopril, enalapril, fosinopril, lisinopril, moexipril, perindopril, quinapril, ramipril,
      trandolapril]
    codes: {ATC: [C09A, C09B]}
  arb:
    label: Angiotensin receptor blocker
    source: ATC
    names: [azilsartan, candesartan, eprosartan, irbesartan, losartan, olmesartan, telmisartan, valsartan]
    codes: {ATC: [C09C, C09D]}
  calcium_blocker:
    label: Calcium channel blocker
    source: ATC
    names: [amlodipine, levamlodipine, felodipine, isradipine, lercanidipine, nicardipine, nifedipine, nisoldipine,
      diltiazem, verapamil]
    codes: {ATC: [C08, C09BB, C09DB, C07FB]}
  thiazide:
    label: Thiazide or thiazide-like diuretic
    source: ATC
    names: [bendroflumethiazide, chlorothiazide, chlorthalidone, chlortalidone, hydrochlorothiazide, hctz, indapamide,
      methyclothiazide, metolazone]
    codes: {ATC: [C03A, C03B, C03EA, C07B, C08G, C09BA, C09DA]}
  beta_blocker:
    label: Beta blocker
    source: ATC; timolol and betaxolol are left out, since most of their fills are eye drops
    names: [acebutolol, atenolol, bisoprolol, carvedilol, labetalol, metoprolol, nadolol, nebivolol, pindolol,
      propranolol]
    codes: {ATC: [C07]}
  aldosterone_antagonist:
    label: Aldosterone antagonist
    source: ATC
    names: [spironolactone, eplerenone]
    codes: {ATC: [C03DA]}
  other_antihypertensive:
    label: Other antihypertensive
    source: ATC
    names: [aliskiren, bumetanide, clonidine, doxazosin, furosemide, hydralazine, methyldopa, prazosin, sacubitril,
      terazosin, torsemide]
    codes: {ATC: [C02, C03C, C09XA, C09DX04]}
