# What counts as a mention of hypoglycemia in a note, and the words that change its meaning.
# Model-compiled, not clinician-reviewed. docs/hypoglycemia.md describes the format.

# Regular expressions over lower-case text, valid in both Python and Java. A space is any spacing or a hyphen.
mentions:
  - "(?:neuro)?hypo-?g(?:l[yi]|yl)c(?:a?e|a|i)m\\w*"
  - "neuroglycop(?:a?e)ni\\w+"
  - "hypos?(?![/-]| (?:or|and) hyper(?!gly))"
  - "hypo(?=[/-]+(?: or | and )?hypergly)"
  - "low (?:(?:fasting|morning|am|overnight|capillary|finger\\s?stick) )?(?:blood )?(?:sugars?|glucoses?|bgl?s?|bsl?s?|fsbgs?|fsbs|cbgs?|bms?)(?! (?:diet|food|snack|drink|option|suspend))"
  - "(?<!highs\\sand\\s)(?<!emotional\\s)lows"
  - "(?:sugars?|glucoses?|bgl?s?|bsl?s?|fsbgs?|fsbs|cbgs?) (?:levels? |readings? )?(?:\\w+n't |(?:is|are|was|were|has|have|had|not|never|been|being|still|ever|got|gets?|getting|went|goes|go|going|gone|ran|runs?|running|kept|keeps|too|so|quite|really|a bit|very|dangerously|critically|found|to|be) ){0,4}(?:low|bottom(?:ed|s|ing)? out|crash(?:ed|es|ing)?|plummeted|(?:drop(?:ped|s|ping)?|dip(?:ped|s|ping)?|fell|falls?)(?! (?:nicely|appropriately|from|by)| (?:down )?(?:(?:in)?to|below|under) (?:the )?(?:\\d{3}|[89]\\d|7[1-9])))"
  - "(?:went|go(?:es|ing|ne)?|ran|run(?:s|ning)?|been|dropped|drops?|dropping|felt|feels?|feeling) (?:too |very |a bit |a little )?low(?! (?:in|on (?:insulin|strips|supplies|energy)|mood|back|dose|risk|grade))"
  - "(?:a|one|another|bad|severe|mild|symptomatic|nocturnal|overnight|the|recent|am) low(?=[,.;:]|$| (?:of|for|he|she|twice|every|coming|left|caused|at|to|on|in|last|this|yesterday|overnight|after|while|during|with|was|like|happened|occurred|and|that|episode|reading|\\d))"
  - "(?<=day's\\s|ght's\\s|ing's\\s|eek's\\s)low(?=[,.;:]|$| (?:of|was|to|and|caused))"
  - "insulin (?:reactions?|shock|coma)"

# A section's marks hold until the next heading or blank line. The last group only ends the section before it.
sections:
  - marks: [historical]
    headings: [pmh, pmhx, pmh/psh, psh, phx, past medical history, past history, medical history, past medical hx,
      past surgical history, surgical history, past medical and surgical history, past psychiatric history,
      previous medical history, significant past medical history, social history, background, allergies,
      allergies/intolerances, adverse reactions, intolerances, problem list, past problems, resolved problems,
      inactive problems, significant past problems, comorbidities]
  - marks: [other_person]
    headings: [family history, family hx, fam hx, fh, fhx, family medical history]
  - marks: [hypothetical]
    headings: [discharge instructions, instructions, patient instructions, patient education, education, teaching,
      return precautions, precautions, warnings, advice, safety net, safety netting, goals, goal, sick day rules,
      side effects, risks, differential, differential diagnosis, ddx, prn medications, prn, standing orders,
      nursing diagnosis, when to get help, when to call, warning signs, care plan]
  - {marks: [severe], headings: [reason for admission, admitting diagnosis, admission diagnosis]}
  - headings: [hpi, history of present illness, history of presenting complaint, hpc, pc, cc, chief complaint,
      presenting complaint, interval history, subjective, objective, ros, review of systems, exam, examination,
      physical exam, physical examination, labs, medications, meds, assessment, plan, a/p, a&p,
      assessment and plan, assessment/plan, impression, diagnosis, diagnoses, discharge diagnosis, hospital course,
      clinical history, patient history, history, overnight events, events, findings, reason for visit]

words:
  PATIENT: he she they pt patient you i
  HIS: his her their your my pt's patient's
  RELATIVE: mother father mom mum dad sister brother son daughter wife husband spouse partner aunt uncle cousin cousins
    grandmother grandfather grandma grandpa grandson granddaughter grandchild niece nephew sibling siblings sisters
    brothers twin friend neighbor neighbour roommate housemate flatmate coworker colleague relative relatives parent
    parents boyfriend girlfriend fiance child customer classmate teammate colleagues donor driver visitor pupil passenger dog cat someone stepfather stepson
  RELATIVES: mother's father's mom's mum's dad's sister's brother's son's daughter's wife's husband's friend's partner's
    spouse's grandmother's grandfather's grandson's aunt's uncle's cousin's child's neighbor's neighbour's roommate's
    housemate's pupil's donor's colleague's coworker's
  WEEKDAY: monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thurs fri
  WEEKDAYS: monday's tuesday's wednesday's thursday's friday's saturday's sunday's yesterday's today's night's morning's
    week's weekend's afternoon's evening's
  MONTH: january february march april may june july august september october november december jan feb mar apr jun jul aug
    sep sept oct nov dec
  FEW: "# one two three four five six seven eight nine ten few several couple"
  SHORT: minute minutes min hour hours hr hrs day days night nights week weeks wk wks fortnight
  GLUCOSE: bg bgl bs bsl bm cbg fsbg fsbs fs poc glucose sugar fingerstick accucheck reading meter nadir cgm lowest
  HAD: had has have having experienced experiences experience experiencing reported noted noticed developed develop
    suffered felt got gotten been
  SEEN: seen present noted reported observed identified documented found detected recorded experienced confirmed shown
    captured demonstrated elicited apparent evident visualized visible appreciated palpated heard required needed given used
  SPEAKS: reports reported states stated says said notes noted describes called calls phoned rang brought brings gave
    administered witnessed noticed found finds helped woke drove treated tells told confirms thinks observed saw heard
    injected assisted recognised recognized checked

# A phrase is words: `a|b` is either, `a|` is optional, `#` is a number, `#year` a year, and `^` and `$` are the
# sentence's ends. The longest phrase wins.
rules:
  # Phrases that only look like triggers.
  - phrases: ["no change|changes|increase|improvement|better|warning|doubt|memory|recollection|recall of|in|to|", "with no warning",
      "not only|certain|sure|clear|necessarily|uncommon", "without difficulty|warning|delay", "gram negative",
      "history of present|presenting illness|complaint", "clinical|patient|social|interval history", "history and physical|examination",
      "on|per history", "FEW -| SHORT|month|months history|hx of|", "prior to", "may #", "in|since|last may",
      "even if", "no known|clear|obvious|apparent cause|trigger|precipitant|reason", "unable|confused|failed to self| -| treat",
      "year|yr|years|month|months|day|days|week|weeks|y -| old", "at|to HIS| baseline", "MONTH|# #| #year", "# - # - #year", "#year - # - #", "#year units|mg|ml|kcal|calories|hours|hrs", "is|be|being ever| found", "remote monitoring|visit|review|consultation", "without food|meal|eating|breakfast|lunch|dinner", "with and without", "without iv|intravenous|oral| contrast", "no significant|interval|appreciable change|changes in|", "no relief",
      "not remember|stopped|prevented|helped|tell|mention|relieved|able", "previously described|seen|noted|identified", "in a background of", "at goal|target", "non -| severe", "not eating|eaten|eat|taking|feeling|responding|aware|wake|waking"]

  - marks: [negated]
    ahead: 40
    phrases: ["no", "no change in vision|hearing|bowel|weight|appetite", "and| denies|denied|deny|denying", ":|-|?|= denies|denied", "denies|denied|deny having|that|ever PATIENT| HAD|",
      "without|w/o causing|inducing|", "negative|neg for", "neg", "pertinent negatives|negative include|includes|", "no|denies c/o|complaints", "at no time|point", "- ve for", "free of|from", "absence of", "never HAD|needed|required|", ":|-|?|=|) no episodes|events of", "is|are|was|were negative for", "lack|lacks|lacking", "clear of", "nothing in the way of", "neither|nor",
      "nil", "zero", "( - )", "fails|failed to reveal|show", "unremarkable for", "ruled out for", "no longer HAD|",
      "no documented|reported|observed or|nor reported|documented|observed", "no known|reported|documented|noted|recorded|further|more|recent|new|recurrent|prior|previous", "and| denies|denied any| recent|new|further|",
      "unable|able|cannot|can't to| recall|remember ever|any|having HAD| HAD|"]
  - marks: [negated]
    ahead: 9
    phrases: ["not|hasn't|haven't|hadn't|didn't|doesn't|don't|wasn't|isn't|weren't yet|recently|ever| HAD|report|endorse|recall|describe|show|reveal|demonstrate|caused|cause| had|having|",
      "yet to HAD", "has|have not|never SEEN", "failed to provoke|produce|reproduce|capture", "low suspicion", "doubt", "nothing|little to suggest", "rather than", "unlikely to be|", "not consistent with", "not due|related|secondary to", "none of|", "resolution of", "excludes|excluding|excluded", "against", "avoided"]
  - {marks: [negated], ahead: 3, phrases: ["0", "0 episodes|events of"]}
  - {marks: [negated], ahead: 1, phrases: [":|-|)| none"]}
  - marks: [negated]
    behind: 6
    phrases: ["is|are|was|were|been| ruled out", "is|are|was|were|been| excluded", "is|are|was|were| absent|denied|unlikely",
      "is|are|was|were|has|have| not|never been|grossly|clearly|definitely|well| SEEN", "is|are|was|were|has|have not|never been| a|an|the problem|issue|concern|cause|feature",
      "hasn't|haven't|isn't|wasn't been| a|an problem|issue", "is|are|was|were|back|returned negative", "is|are no longer",
      "has|have|did|does not|never occurred|recurred|occur|recur|happened|happen|returned",
      ":|-|?|=|) none|nil|denies|denied|never|absent", ":|-|?|=|) no|n|0|zero|negative|neg $|,|;|)|episodes|events", "x 0", "( 0", "have stopped|ceased"]
  # What has resolved is absent now, but it was an event.
  - {marks: [negated], behind: 4, for_events: false, phrases: ["has|have|had|is|now| completely|since| resolved"]}
  - {marks: [negated], behind: 10, phrases: [":|= 0|none|nil $", "HAD|reports|found|were|was|are|revealed|showed none", "none $", "denies|denied any|this|these|it|them|both $", "and|but PATIENT| has|have not|never $"]}
  - {cancels: [historical], ahead: 6, phrases: ["bib|biba|brought|admitted|presents s/p"]}
  - {cancels: [negated], ahead: 2, phrases: [", one|two|three|four|five|several|frequent|occasional"]}
  - {cancels: [hypothetical, other_person], behind: 2, affirms: true, phrases: ["he|she had|has", "like the one|ones"]}
  - {cancels: [negated], behind: 3, phrases: ["until|till", "since the|that|HIS episode|event|one", "other than", "apart|aside from", "except"]}
  - {marks: [negated], behind: 1, phrases: ["-| free", "negative|neg", "- ve"]}

  - marks: [historical]
    ahead: 60
    phrases: ["history|hx of|significant|notable|includes|remarkable|positive", "h/o", "pmh|pmhx|phx", "hx", "past|medical history :|",
      "past medical", "used to", "background of", "medical problems|conditions include|included|are|:", "family history|hx of|"]
  - marks: [historical]
    ahead: 5
    phrases: ["prior|previous|previously|former|formerly|remote|past|distant|historical|historically|childhood", "status post", "s/p"]
  - {marks: [historical], ahead: 3, phrases: ["known|longstanding|old|baseline", "long -| standing", "carries a|the diagnosis of"]}
  - {marks: [historical], behind: 6, phrases: ["by history", "for|over the| past|last| FEW|many|twenty|thirty| years", "since HIS teens|twenties|youth"]}
  - marks: [historical]
    ahead: 25
    behind: 25
    phrases: ["in high| school", "in the distant|remote| past", "year|years|yr|yrs|decade|decades ago|back|earlier|prior|before", "last year|summer|winter|spring|autumn",
      "many|several|six|seven|eight|nine|ten|eleven|eighteen months ago", "#year", "in|from|during early|late|mid| MONTH #year", "as a|an child|teenager|teen|student|toddler|adolescent|young",
      "in|during|since early| childhood|adolescence|college|university", "in HIS teens|twenties|thirties|forties|youth", "long ago|since", "at age|the FEW|age", "in the eighties|nineties",
      "during|in a|HIS first|last|previous|second|prior pregnancy|admission|hospitalization", "outgrown|outgrew", "when PATIENT was younger|young|a|first"]
  - cancels: [historical]
    ahead: 12
    behind: 12
    affirms: true
    phrases: ["today|yesterday|tonight|WEEKDAY|WEEKDAYS", "this morning|am|afternoon|evening|pm|week|month|weekend|admission|shift",
      "last night|week|evening|weekend|WEEKDAY", "SHORT ago", "in|over|during|for|within the| past|last FEW| of| SHORT|month",
      "this past week|weekend|month", "since the|HIS|our| last visit|appointment|review", "at|over the weekend"]
  - {cancels: [historical], ahead: 3, affirms: true, phrases: ["recent|recently|another|new|again"]}

  # A measured value, or a pointer to one episode, is a fact whatever surrounds it.
  - cancels: [negated, hypothetical]
    behind: 1
    affirms: true
    phrases: ["episode|event|reading| to|at|of|( #low", "episode|event| (|,|with a| GLUCOSE of|was| #low", "to|into the #low", "down to #low",
      "protocol was| initiated|started|followed|activated|used", "PATIENT has|had|is|was been| having|had"]
  - {cancels: [negated, hypothetical, historical], ahead: 2, affirms: true, phrases: ["this|last| WEEKDAYS"]}
  - affirms: true
    ahead: 40
    behind: 40
    phrases: ["GLUCOSE of|was|=|at| #low", "treated|corrected|resolved|recovered|responded|occurred|happened|woke|awoke|drank|ate|became|developed|suffered|overnight",
      "x #", "FEW|multiple|frequent|recurrent episodes|events|times", "twice", "on arrival|admission|scene"]
  - {affirms: true, ahead: 4, phrases: ["since|as|now| PATIENT had|has|reports|experienced|was|gets", "having|getting|experiencing|had|reports|endorses|noticed", "keep|keeps getting|having|going|waking"]}

  - marks: [hypothetical]
    ahead: 40
    phrases: ["if|unless", "if|unless PATIENT has|had|have|develops|develop|experiences|experience|feels|feel|is|becomes|gets|get", "in case|event of|", "in the event",
      "should PATIENT|any", "return|call|notify|page|contact|report|seek for|with", "watch|monitor|monitoring|monitored|observe|observation|look|alert out|closely|carefully|hourly|patient|pt| for",
      "risk|risks|chance|chances|likelihood|danger|dangers of|for", "at risk", "educated|educate|education|counseled|counselled|counsel|counseling|counselling|taught|teach|teaching|trained",
      "advised|advise|advice|instructed|instruct|instructions|warned|warn|cautioned|reminded|encouraged|leaflet|handout|information|precautions",
      "discussed|discuss|discussion|explained|explain", "reviewed|review the| signs|symptoms|s/s|s/sx|treatment|management|recognition|how|rule",
      "how to", "understands|understanding|verbalizes|verbalized|verbalises|verbalised|demonstrates", "avoid|avoiding|avoidance|prevent|preventing|prevention|minimize|minimise|minimizing|minimising",
      "as|when needed|required", "pt|patient ed", "liable|likely to become|develop|have|go", "prn", "rule out", "r/o", "evaluate|evaluation|assess|assessed|screen|screened|check|test|workup for",
      "can|may|could|might|would|will also| cause|mask|lead|increase|precipitate|develop|result|potentiate|prolong|blunt|worsen|experience|provoke|trigger",
      "risks|causes", "is|are| likely|unlikely|known|tends|tend to cause|make|give|produce", "differential|ddx", "goal|aim|target is|of|to", "asks|asking|questions about|what|how|whether"]
  - marks: [hypothetical]
    ahead: 6
    phrases: ["possible|possibly|potential|possibility|consider|considering|query|questionable|whether|anticipate|expect|impending|future|exclude",
      "concern|concerns|concerned|worried|worry|worries|anxious|anxiety|fear|fears|fearful|afraid|scared|nervous|terrified|frightened for|of|about|that|re",
      "prone|susceptible|vulnerable|predisposed|predisposes to", "recognize|recognise|recognition", "use for|in|during|when", "carry|carries", "tendency|propensity to|for|towards", "hazard|hazards of", "safety -| netted|netting", "concern|concerns for|about|of causing", "^ ?", "cannot|can't exclude|rule out|"]
  - marks: [hypothetical]
    behind: 3
    phrases: ["risk|risks|precautions|precaution|education|teaching|prevention|avoidance|advice|counseling|counselling|leaflet|handout|kit|management|rules|action|training|prophylaxis|treatments|s/s|s/sx",
      "is|are|was|were| discussed|reviewed|explained|possible|covered", "can|may|could|might|would|should also| cause|mask|lead|increase|develop|result|", "occurs|recurs|develops|becomes", "cannot|can't be entirely|completely|definitely| excluded|ruled out|", "vs|versus"]
  - {marks: [hypothetical], behind: 1, phrases: ["protocol|orders|order|plan|guideline|guidelines|alarm|alarms|alert|alerts|box|algorithm|pathway|questionnaire"]}
  # Orders, plans and general statements, unless something shows that it happened.
  - hints: [hypothetical]
    ahead: 40
    phrases: ["will|would|can|may|might|could|should|must|you|your|when|whenever|before|always|any|goal|aim|want|wants|prefer|prefers|knows|aware|reviewed|prescribed|ordered|recommended|recommend|rx|chosen|chose|choose|selected|asked|ask|unlikely|supplied|issued|provided|dispensed",
      "as directed", "what to do", "went over", "consent|consented|complication|complications", "^ for", "associated with", "monitor|watch|observe|topics", "on hand", "to call|head|steer|stop|give|check", "order|orders|recommendation|targets|scenario|plan|covered|talk", "rate|rates|incidence|treatment|management|symptoms of",
      "^|:|-|,|; hold|give|administer|notify|call|page|treat|check|take|go|do|use|eat|drink|seek|contact|return|inject|follow|ensure|remember|please|never|test|dial|ring|stop|wear|initiate|report|start",
      "to treat|reduce|lower|limit|protect|detect|manage|identify|guard", "signs|s/s|s/sx and| symptoms| of", "side|adverse effect|effects", "less|more|lower|higher|fewer"]
  - {hints: [hypothetical], behind: 25, phrases: ["must", "is|are a|an|the| recognised|recognized|possible|common|rare|uncommon|likely|dangerous|main|known|more|less|usually|defined", "include|includes", "you|your|goal"]}

  - marks: [other_person]
    ahead: 25
    phrases: ["RELATIVE", "RELATIVE , who", "RELATIVE who", "a|an resident|client|student|man|woman|patient who", "family history|hx of|", "fh|fhx", "family member|members"]
  - marks: [other_person]
    behind: 3
    phrases: ["in HIS|a|the| younger|older|maternal|paternal| RELATIVE|family"]
  - {cancels: [other_person], ahead: 4, phrases: ["patient|pt had|has|was|became|developed|experienced"]}
  - {marks: [other_person], ahead: 4, phrases: ["RELATIVES"]}
  # A relative who speaks or helps is not the one affected.
  - ends: [other_person]
    phrases: ["per|by|to|with|from HIS|the|a| RELATIVE", "RELATIVE had to", "needed|required HIS RELATIVE", "RELATIVE couldn't|could", "RELATIVE has| SPEAKS|counted|describe|report|note|say|state|reminded", "patient|pt", "patient|pt had|has|was|became|developed|experienced", ", so|and| he|she|they|i|reports|presents", "SPEAKS that| PATIENT|him|her"]

  - marks: [drug_class]
    behind: 1
    phrases: ["agent|agents|drug|drugs|medication|medications|medicine|medicines|meds|therapy|therapies|tablets|pills|pill|regimen|effect|effects|potential|class|properties|activity"]
  - {marks: [drug_class], ahead: 1, phrases: ["oral|anti|po|injectable", "anti -"]}
  - {marks: [drug_class], ahead: 12, phrases: ["drug|medication class|classes"]}
  - {marks: [drug_class], ahead: 1, phrases: ["hypoglycemics|hypoglycaemics"]}
  - {marks: [unawareness], behind: 2, phrases: ["unawareness|awareness|unaware|aware|warning"]}
  - {marks: [unawareness], ahead: 1, phrases: ["awareness|unawareness of|to|for"]}
  - {marks: [neonatal], ahead: 25, behind: 8, phrases: ["neonatal|neonate|newborn|infant|baby|baby's|infant's|nicu|idm|newborn's|weeker|scbu|sga|lga|preterm|nursery|born", "hours|hour|day of life|age", "hours old", "#low|one|two - day - old", "at|after birth"]}

  - marks: [severe]
    ahead: 30
    behind: 30
    phrases: ["seizure|seizures|seizing|seized|fit|fitted|fitting|fainted|resus|convulsion|convulsions|convulsing|coma|comatose|unconscious|unresponsive|unresponsiveness|unrousable|unarousable|obtunded|obtundation|clonic|stupor|combative|collapsed|collapse|syncope|loc|gcs|intubated",
      "loss of consciousness", "lost consciousness", "passed|passing|blacked|blacking out", "this admission", "hospital stay", "glucagon kit", "found down", "rapid response", "code blue", "glucagon|baqsimi|gvoke|glucagen|zegalogue", "out cold", "fire rescue", "admit to", "iv|intravenous dextrose|glucose", "amp|amps of| d #",
      "ambulance|ems|paramedic|paramedics|medics|crew|biba|emergency|ed|er|a&e|icu|admitted|admission|hospitalized|hospitalised|hospitalization|hospitalisation",
      "admitted with|for|after|following", "called|rang|dialled|dialed|phoned #", "third -| party", "level|grade three", "requiring|required|needing|needed HIS| RELATIVES| assistance|help",
      "unable|confused to self| -| treat|swallow", "RELATIVE|coworkers|staff had to", "could not be woken|roused|aroused", "insulin shock"]
  - {marks: [severe], ahead: 4, behind: 3, phrases: ["severe|severely|profound|profoundly|serious|major|critical|dangerously|critically", "life -| threatening"]}

  # Where a clause turns, or begins to state a fact.
  - ends: [negated, historical, hypothetical, other_person, severe]
    phrases: ["but|however|although|though|yet|except|whereas", "apart|aside from", "other than"]
  - ends: [negated, historical, hypothetical, other_person]
    phrases: [";", "diagnosis|diagnoses|impression|assessment|plan|findings|history :"]
  - {ends: [negated, historical], phrases: [", with", ", and the|HIS|a|an|PATIENT|there|as|today|is", "and there|PATIENT"]}
  - {ends: [historical], phrases: ["and denies|denied any| recent|new|further|"]}
  - ends: [negated, historical, hypothetical]
    phrases: ["presents|presented|presenting|p/w", "complains|complained|complaining|c/o", "now|currently", "who|which", "brought|bib|biba|came|comes|arrived|transferred",
      "reports|reported|endorses|admits|describes", "found", "PATIENT became|developed|suffered|woke", "and|then|, PATIENT| has|had|developed|became|experienced|suffered|woke|went|was|got", "subsequently|then",
      "admitted with|for|after|following", "here for|with|after"]
  - ends: [negated, hypothetical]
    phrases: ["because", "due|secondary|owing|related to", "d/t", "after|following", "given", "led|leading to", "resulting|resulted in", "causing|caused", "so", "positive for", "( + )", "+", "until", "despite", "to explain", "in view|light of", "since|as|now PATIENT had|has|was|experienced"]
  - {ends: [negated], phrases: ["when|while|during|since|as", "showed|shows|revealed|demonstrated|demonstrates|reveals a|an|only|mild|moderate|small"]}
